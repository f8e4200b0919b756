#include "cli/trace.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define BLANKS " \t\r"
#define SEPARATORS ",;\t"
/* As Unix seconds that is the year 5138. */
#define MAX_SECONDS 1e11

enum form { FORM_UNKNOWN, FORM_SECONDS, FORM_TIMES, FORM_EVENTS };

struct reading {
    struct trace *trace;
    size_t room;
    enum form form;
    bool has_header;
    const char *template;
    json_t *sessions; /* as keys: those of that template */
};

static int add(struct reading *reading, enum form form, double seconds, struct wb_error *err) {
    struct trace *trace = reading->trace;
    if (reading->form && reading->form != form)
        return wb_fail(err, WB_INVALID, "seconds, times and events cannot be mixed");
    reading->form = form;
    if (trace->count == reading->room) {
        reading->room = 2 * reading->room + 1024;
        trace->arrivals = xrealloc(trace->arrivals, reading->room * sizeof *trace->arrivals);
    }
    trace->arrivals[trace->count++] = seconds;
    return 0;
}

static int add_time(struct reading *reading, enum form form, const char *text,
                    struct wb_error *err) {
    uint64_t unix_us;
    return unit_parse_time(text, &unix_us, err) < 0
               ? -1
               : add(reading, form, (double)unix_us / 1e6, err);
}

static const char *text_in(const json_t *event, const char *name) {
    return json_string_value(json_object_get(event, name)) ?: "";
}

/* A restore takes a sandbox from the pool just as a create does. */
static int read_event(struct reading *reading, const json_t *event, struct wb_error *err) {
    const char *type = text_in(event, "type"), *session = text_in(event, "session");
    if (!*type)
        return wb_fail(err, WB_INVALID, "this is no event of warmbox: it has no type");
    bool creates = text_equal(type, "session.created");
    if (creates && text_equal(text_in(event, "template"), reading->template))
        json_object_set_new(reading->sessions, session, json_null());
    if ((!creates && !text_equal(type, "session.restoring")) ||
        (reading->template && !json_object_get(reading->sessions, session)))
        return 0;
    return add_time(reading, FORM_EVENTS, text_in(event, "at"), err);
}

/* One event, a list of them, or a page of GET /v1/events. */
static int read_events(struct reading *reading, const json_t *value, struct wb_error *err) {
    const json_t *list = json_is_array(value) ? value : json_object_get(value, "events"), *event;
    size_t i;
    json_array_foreach(list, i, event)
        if (read_event(reading, event, err) < 0)
            return -1;
    return list ? 0 : read_event(reading, value, err);
}

static size_t line_at(const char *text, const char *place) {
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

static int read_json(struct reading *reading, const char *text, const char *end,
                     struct wb_error *err) {
    for (const char *at = text; *(at += strspn(at, BLANKS "\n"));) {
        json_error_t fault;
        json_auto_t *value =
            json_loadb(at, (size_t)(end - at), JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &fault);
        if (!value)
            return wb_fail(err, WB_INVALID, "line %zu: %s",
                           line_at(text, at) + (size_t)fault.line - 1, fault.text);
        if (read_events(reading, value, err) < 0)
            return wb_explain(err, "line %zu", line_at(text, at));
        at += fault.position;
    }
    return 0;
}

static char *first_field(char *line) {
    size_t length = strcspn(line, SEPARATORS);
    while (length > 0 && strchr(BLANKS "\"", line[length - 1]))
        length--;
    line[length] = '\0';
    return line + (*line == '"');
}

static bool may_have_decimal_comma(const char *line) {
    const char *comma = line + strspn(line, "0123456789");
    if (comma == line || *comma != ',' || !isdigit((unsigned char)comma[1]))
        return false;
    const char *rest = comma + 1 + strspn(comma + 1, "0123456789");
    return *rest == ';' || !rest[strspn(rest, BLANKS)];
}

static int read_line(struct reading *reading, char *line, struct wb_error *err) {
    line += strspn(line, BLANKS);
    if (!line[strspn(line, BLANKS SEPARATORS)] || *line == '#')
        return 0;
    if (!reading->has_header && may_have_decimal_comma(line))
        return wb_fail(err, WB_INVALID,
                       "its comma may be a decimal one: write a point, or add a line of headings");
    char *field = first_field(line), *end;
    if (!reading->form && !reading->has_header && isalpha((unsigned char)*field)) {
        reading->has_header = true;
        return 0;
    }
    double seconds = strtod(field, &end);
    if (end != field && *end == '-')
        return add_time(reading, FORM_TIMES, field, err);
    if (end == field || (*end && *end != ' ') || !isfinite(seconds))
        return wb_fail(err, WB_INVALID,
                       "\"%.60s\" is neither seconds nor a time; a line starts with one", field);
    if (fabs(seconds) > MAX_SECONDS)
        return wb_fail(err, WB_INVALID, "%.60s is too many seconds; is it in milliseconds?", field);
    return add(reading, FORM_SECONDS, seconds, err);
}

static int read_lines(struct reading *reading, char *text, struct wb_error *err) {
    if (reading->template)
        return wb_fail(err, WB_INVALID, "only a trace of events tells templates apart");
    for (size_t number = 1; text; number++) {
        bool ends_with_crlf = text_starts(text + strcspn(text, "\r\n"), "\r\n");
        if (read_line(reading, strsep(&text, ends_with_crlf ? "\n" : "\r\n"), err) < 0)
            return wb_explain(err, "line %zu", number);
    }
    return 0;
}

static int earlier_first(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static int put_in_order(struct trace *trace, struct wb_error *err) {
    if (trace->count < 2)
        return wb_fail(err, WB_INVALID, "it has %s claim", trace->count ? "only one" : "no");
    qsort(trace->arrivals, trace->count, sizeof *trace->arrivals, earlier_first);
    double first = trace->arrivals[0];
    for (size_t i = 0; i < trace->count; i++)
        trace->arrivals[i] -= first;
    if (trace->arrivals[trace->count - 1] > TRACE_MAX_DAYS * 86400.0)
        return wb_fail(err, WB_TOO_LARGE, "it spans more than %d days", TRACE_MAX_DAYS);
    return 0;
}

int trace_parse(struct trace *trace, char *text, size_t size, const char *template,
                struct wb_error *err) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const char *end = text + size;
    if (strlen(text) != size)
        return wb_fail(err, WB_INVALID, "it is not text, or is UTF-16: save it as UTF-8");
    text += text_starts(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    json_auto_t *sessions = json_object();
    struct reading reading = { .trace = trace, .template = template, .sessions = sessions };
    char first = text[strspn(text, BLANKS "\n")];
    int outcome = first == '{' || first == '[' ? read_json(&reading, text, end, err)
                                               : read_lines(&reading, text, err);
    return outcome < 0 ? -1 : put_in_order(trace, err);
}

void trace_done(struct trace *trace) {
    free(trace->arrivals);
}
