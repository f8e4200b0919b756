/* Files are bytes, with exact names, modes and links. */
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "harness.h"

static void expect_round_trip(const struct session *session, const char *bytes, size_t size) {
    const char *sum = sha256_of(bytes, size);
    EXPECT(CALL(.method = "PUT", .path = under(session, "files?path=sample"), .body = bytes,
                .body_size = size),
           200, format("{'size': %zu, 'sha256': '%s'}", size, sum));
    EXPECT_TEXT(run(session, "sha256sum sample"), sum);
    const struct call *back = get_file(session, "/workspace/sample");
    EXPECT(back, 200, NULL);
    cr_assert_str_eq(sha256_of(buffer_text(&back->body), back->body.size), sum);
}

E2E(files, any_bytes_come_back_unchanged) {
    static const char *const texts[] = { "caf\xe9 cr\xe8me\n", "one\r\ntwo\r\n", "" };
    static const size_t sizes[] = { 256, 20 * KIB, 200 * KIB };
    SERVE();
    const struct session *session = create("{}");
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        expect_round_trip(session, every_byte(sizes[i])->data, sizes[i]);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect_round_trip(session, texts[i], strlen(texts[i]));
}

/* A stream that hashes what passes, in either direction, and holds none of it. */
struct tally {
    uint64_t size, limit;
    EVP_MD_CTX *hash;
    FILE *stream;
};

static ssize_t tally_write(void *cookie, const char *bytes, size_t size) {
    struct tally *tally = cookie;
    tally->size += size;
    EVP_DigestUpdate(tally->hash, bytes, size);
    return (ssize_t)size;
}

/* Each piece starts with its offset, so that a lost or repeated one changes the hash. */
static ssize_t tally_read(void *cookie, char *bytes, size_t size) {
    struct tally *tally = cookie;
    if (size > tally->limit - tally->size)
        size = tally->limit - tally->size;
    memset(bytes, 'x', size);
    (void)snprintf(bytes, size, "%ju", (uintmax_t)tally->size);
    return tally_write(tally, bytes, size);
}

static struct tally *tally_open(const char *mode, uint64_t limit) {
    struct tally *tally = keep(NEW(struct tally), free);
    tally->limit = limit;
    tally->hash = EVP_MD_CTX_new();
    EVP_DigestInit(tally->hash, EVP_sha256());
    tally->stream = fopencookie(
        tally, mode, (cookie_io_functions_t){ .read = tally_read, .write = tally_write });
    return tally;
}

static const char *tally_close(struct tally *tally) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char text[2 * sizeof digest + 1];
    (void)fclose(tally->stream);
    EVP_DigestFinal(tally->hash, digest, NULL);
    EVP_MD_CTX_free(tally->hash);
    text_hex(text, digest, sizeof digest);
    return format("%s", text);
}

E2E(files, five_hundred_mebibytes_pass_both_ways_in_flat_memory) {
    limit_quarantine();
    SERVE();
    const struct session *session = create("{'checkpoint': {'when': 'never'}}");
    const char *path = under(session, "files?path=big");
    uint64_t peak_bytes = daemon_peak_bytes();

    struct tally *sent = tally_open("r", 500 * MIB);
    const struct call *put = CALL(.method = "PUT", .path = path, .source = sent->stream);
    const char *sum = tally_close(sent);
    EXPECT(put, 200, format("{'size': 524288000, 'sha256': '%s'}", sum));

    struct tally *received = tally_open("w", 0);
    EXPECT(CALL(.path = path, .sink = received->stream), 200, NULL);
    cr_assert_str_eq(tally_close(received), sum);
    cr_assert_lt(daemon_peak_bytes() - peak_bytes, 32 * MIB);
}

static unsigned long used_kib(const struct session *session) {
    return strtoul(run(session, "df -k --output=used . | tail -n 1"), NULL, 10);
}

E2E(files, an_aborted_overwrite_leaves_the_old_file_and_nothing_else) {
    SERVE();
    const struct session *session = create("{}");
    EXPECT(put_file(session, "notes", "old"), 200, NULL);
    unsigned long before_kib = used_kib(session);

    int upload =
        raw_send(format("%s%s", raw_head("PUT", under(session, "files?path=notes"), 4 * MIB, ""),
                        repeated("x", 2 * MIB)));
    WAIT_UNTIL(used_kib(session) > before_kib + 1024);
    cr_assert_str_eq(run(session, "cat notes"), "old");
    fd_release(&upload);

    WAIT_UNTIL(used_kib(session) < before_kib + 1024);
    cr_assert_str_eq(run(session, "ls -A; cat notes"), "notes\nold");
}

E2E(files, an_uploaded_script_belongs_to_the_user_like_its_new_folders) {
    SERVE();
    const struct session *session = create("{}");
    EXPECT(put_file(session, "a/b/run.sh&mode=0755", "#!/bin/sh\necho one\n"), 200, NULL);
    cr_assert_str_eq(run(session, "a/b/run.sh; echo 'echo two' >>a/b/run.sh; a/b/run.sh"),
                     "one\none\ntwo\n");
    run(session, "touch a/b/sibling a/cousin");

    EXPECT(put_file(session, "a/b/run.sh", "replaced"), 200, NULL);
    EXPECT(put_file(session, "a/b/new", "plain"), 200, NULL);
    cr_assert_str_eq(run(session, "stat -c '%a %U' a/b/run.sh a/b/new"), "755 user\n644 user\n");
}

E2E(files, a_listing_shows_links_as_links) {
    SERVE();
    const struct session *session = create("{}");
    run(session,
        "mkdir -m 750 dir; printf abc >file; chmod 640 file; mkfifo pipe; "
        "touch -d 2020-01-02T03:04:05Z file; "
        "ln -s dir to-dir; ln -s file to-file; ln -s missing to-none; ln -s to-self to-self");
    const json_t *listing =
        EXPECT_JSON(get(under(session, "dir")),
                    "{'entries': [{'name': 'dir', 'type': 'dir', 'mode': '0750', 'target': null},"
                    " {'name': 'file', 'type': 'file', 'mode': '0640', 'size': 3},"
                    " {'name': 'pipe', 'type': 'other'},"
                    " {'name': 'to-dir', 'type': 'symlink', 'target': 'dir'},"
                    " {'name': 'to-file', 'type': 'symlink', 'target': 'file'},"
                    " {'name': 'to-none', 'type': 'symlink', 'target': 'missing'},"
                    " {'name': 'to-self', 'type': 'symlink', 'target': 'to-self'}]}");
    EXPECT_TEXT(text_at(listing, "entries.1.modified_at"), "2020-01-02T03:04:05");
    cr_assert_str_eq(buffer_text(&get_file(session, "to-file")->body), "abc");
    EXPECT_ERROR(get_file(session, "to-none"), 404, "not_found", "to-none");
}

E2E(files, a_name_is_never_read_by_a_shell) {
    SERVE();
    const struct session *session = create("{}");
    const char *name = "-rf%20%24(touch%20x)%3B%26%2A%25%0A%C3%A9";
    EXPECT(put_file(session, name, "text"), 200, NULL);
    EXPECT_JSON(get(under(session, "dir")),
                "{'entries': [{'name': '-rf $(touch x);&*%\\n\\u00e9'}]}");
    cr_assert_str_eq(buffer_text(&get_file(session, name)->body), "text");
}

E2E(files, deleting_takes_a_folder_whole_and_follows_no_link) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "mkdir -p kept gone/deep; touch kept/file gone/deep/file; "
                 "ln -s ../kept gone/link; ln -s kept link");
    EXPECT(api("DELETE", under(session, "files?path=gone"), NULL), 204, NULL);
    EXPECT(api("DELETE", under(session, "files?path=link"), NULL), 204, NULL);
    cr_assert_str_eq(run(session, "find ."), ".\n./kept\n./kept/file\n");
}

E2E(files, each_refusal_names_its_cause) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "mkdir dir; mkfifo pipe; touch secret; chmod 0 secret");
    EXPECT_ERROR(get_file(session, "missing"), 404, "not_found", "missing");
    EXPECT_ERROR(CALL(.path = under(session, "dir?path=missing")), 404, "not_found", "missing");
    EXPECT_ERROR(get_file(session, "secret"), 403, "forbidden", "secret");
    EXPECT_ERROR(put_file(session, "/usr/warmbox-test", "x"), 403, "forbidden", "/usr");
    EXPECT_ERROR(get_file(session, "dir"), 400, "invalid", "dir");
    EXPECT_ERROR(get_file(session, "pipe"), 400, "invalid", "pipe");
    EXPECT_ERROR(get_file(session, "/dev/zero"), 400, "invalid", "/dev/zero");
    EXPECT_ERROR(put_file(session, "new&mode=999", "x"), 400, "invalid", "mode");
    EXPECT_ERROR(CALL(.path = under(session, "files")), 400, "invalid", "path");
    expect_working(session);
}

E2E(files, a_download_that_fails_midway_is_cut_off) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "truncate -s 100M big");
    struct call *download =
        BEGIN(.path = under(session, "files?path=big"), .bytes_per_second = 10 * MIB);
    WAIT_UNTIL(download->body.size > 0);
    destroy(session);
    cr_assert_neq(call_wait(download)->result, CURLE_OK);
}
