/* setting.h: the shape of the table that drives parsing, defaults, limits and the manual. */
#pragma once

#include "config/config.h"
#include "config/document.h"

#define CONFIG_MAX_FILE_MIB 1
#define CONFIG_MAX_PROVIDERS 64
#define CONFIG_MAX_TEMPLATES 1000

struct reader {
    const char *path;   /* of the file, as given */
    const char *folder; /* absolute; where relative paths start */
    struct strings *warnings;
    struct wb_error *err;
};

struct setting;

/* Checks `node`, which is not null, and stores its value in `field`, over the default. */
typedef int setting_reader(struct reader *reader, const struct setting *setting,
                           const struct node *node, void *field);

/* A table of these ends with an empty row. */
struct setting {
    const char *key;
    setting_reader *read;
    size_t offset;       /* of its field; a section's rows count from the section's own offset */
    const char *initial; /* the default, as a file would spell it */
    enum wb_unit unit;   /* with min and max, for a quantity */
    uint64_t min, max;
    const struct wb_cap_info *cap; /* stands in for the four above */
    bool can_be_never;             /* `never` in place of its whole section sets it too */
    const char *const *choices;    /* NULL-terminated */
    const struct setting *rows;    /* of a section, or of each entry in a map of names */
    const char *takes;             /* for the manual, where the above do not say it */
    const char *doc;               /* NULL: the manual lists its rows instead */
};

extern const struct setting config_settings[], provider_settings[], template_settings[];

/* sections.c */
void settings_apply_defaults(struct reader *reader, const struct setting *rows, void *target);
/* `map` may be NULL or null. */
int settings_read(struct reader *reader, const struct setting *rows, const struct node *map,
                  void *target);
void reader_warn(struct reader *reader, const struct node *node, const char *text);
setting_reader read_section;
/* For features that this version lacks. A cap, a gate or content would be skipped in silence, so it
 * is refused unless it asks for nothing. The rest is checked, and draws a warning. */
setting_reader read_unsupported, read_ineffective;

/* values.c. These store a uint64_t, */
setting_reader read_quantity, read_cap, read_duration_or_never, read_retain;
/* a string, */
setting_reader read_script, read_name, read_path, read_address, read_address_or_off, read_redis_url;
/* a list of strings, */
setting_reader read_names, read_env, read_excludes;
/* the type of the field that they are named after, */
setting_reader read_fsync, read_storage, read_unenforced, read_when;
/* and nothing. */
setting_reader check_fraction, check_amount;

/* These fail at the node. The last returns the index of its text in `choices`. */
int expect_name(struct reader *reader, const struct node *node, const char *name);
int expect_choice(struct reader *reader, const struct node *node, const char *const *choices);
bool node_is_word(const struct node *node, const char *word);

/* entries.c: the maps of names. `field` is the whole config. */
setting_reader read_providers, read_templates, read_provider_type;
/* Supplies what a file leaves out, and checks what spans settings. */
int entries_resolve(struct reader *reader, const struct node *root, struct config *config);
