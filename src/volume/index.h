/* index.h: the volume as it was last scanned, and what has been heard of it since.
 *
 * Each scan is a round, and a change is noted as the round that found it. So the changes since any
 * earlier round can be told again and again, and a request that fails loses none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include <warmbox/error.h>

struct inode {
    uint64_t number;
    int64_t ctime_ns, atime_ns;
    struct node *names; /* a folder too has two, until a scan has seen both ends of its move */
    struct inode *next_by_number, *next_by_watch;
    uint32_t device;
    int watch; /* 0 if the journal does not cover it */
    uint32_t changed_in, emitted_in;
    uint16_t mode;
    /* Heard since it was last examined. */
    bool touched : 1, opened : 1, closed : 1; /* the last only by a writer */
    bool unheard : 1;                         /* events may have been lost */
    /* Found when it was last examined. */
    bool racy : 1; /* a time of its was the current tick, so a change could leave that equal */
    bool has_writer : 1, mapped : 1;
    bool unlocked : 1; /* see unlock.h */
};

struct node {
    struct node *parent, *next;
    struct node *children; /* by name */
    struct node *arrivals; /* names to be examined, which may be among the children or not exist */
    struct inode *inode;   /* NULL if nothing that is saved has this name */
    struct node *prev_name, *next_name;
    uint32_t changed_in, removed_in;
    uint32_t newest; /* the latest of these two, here or beneath */
    bool is_folder : 1;
    bool stirred : 1;   /* it, or something beneath, must be examined */
    bool unlisted : 1;  /* a folder whose names must be read again */
    bool littered : 1;  /* it holds, or something beneath does, the record of a removal */
    bool tentative : 1; /* examined beside a running workload, in a request that has not ended */
    char name[];
};

/* Its children are the roots. NULL until index_start. */
extern struct node *index_top;
extern uint32_t index_round;

int index_start(struct wb_error *err);
/* The error for when there is no memory left for a node or an inode. */
int index_fail_full(struct wb_error *err);

/* Returns false if the index is full. */
bool node_add_arrival(struct node *folder, const char *name);
/* Makes them children, and stirs them. */
void node_admit_arrivals(struct node *folder);
/* Frees the children that do not exist, unless they were removed after round `kept_since`. */
void node_sweep(struct node *folder, uint32_t kept_since);
void node_stir(struct node *node);
/* Notes that the name now stands for that file. Returns false if the index is full. */
bool node_bind(struct node *node, const struct stat *status);
/* Notes that it is gone, with all beneath. */
void node_remove(struct node *node);

bool inode_is(const struct inode *inode, const struct stat *status);
struct inode *inode_find_watched(int watch);
void inode_set_watch(struct inode *inode, int watch);
/* These three act on all its names. */
void inode_stir(struct inode *inode);
void inode_unlist(struct inode *inode);
void inode_note_change(struct inode *inode);

void index_mark_all_unheard(void);
