/* Format 1 is in users' stores. The values here were worked out from docs/checkpoints.md, and must
 * never change. */
#include <openssl/crypto.h>

#include "unit/checkpoint/rig.h"
#include "unit/scratch.h"

TestSuite(format, .init = rig_begin, .fini = rig_end);

Test(format, a_fixed_tree_has_a_fixed_root) {
    PUT(DIR, "tmp", .mode = 01777, .mtime_ns = 5, .xattrs = "user.a\0\1\0\0\0b", .xattrs_size = 12);
    for (unsigned i = 0; i < 2000; i++) {
        AUTO_FREE char *path = xasprintf("tmp/%04u", i);
        put_noise(path, i, i);
    }
    put_noise("tmp/large", 1, MIB);
    PUT(FILE, "tmp/sparse", .size = 400000);
    put_piece(300000, "x", 1);
    PUT(SYMLINK, "tmp/symlink", .target = "large");
    cr_expect_str_eq(must_save(NULL)->tree.root,
                     "efcabe4445b63e6d81e9dace9d6ba7e9817231f2cd2c1dd808c06c174358f59c");
}

/* The root, two leaves, and contents that are both a pack and a chunk. */
static const struct {
    const char *hash, *stored;
} objects[] = {
    { "8d3890d38f50ef292a81c2a74855c418646350fdba1ff2a51cbd170184fcdf9a",
      "010228b52ffd20848d03004406746d702f620043d59faa61bf1b56be6861226f264b76b2126b5eb5a5703785"
      "7bf1748489ac9b9500000002000500746d702f63006500ddca69b04365e336b909d0913ddefe0df41ea7dd7d"
      "a6d89ddb4f8eef6ac60b8f780000000100409c0000000000000510001e6ff0813d1e5104" },
    { "43d59faa61bf1b56be6861226f264b76b2126b5eb5a57037857bf1748489ac9b",
      "010128b52ffd20958d02007403746d700001ff030500746d702f61008001f9ff62038001eede15b1d6a20ac9"
      "cb9136dd8bebe910e276b35b5fff33811cc20b9df996be1f0a004ad89023c0850ca84b2a88a80e008380a280"
      "a4094004" },
    { "ddca69b04365e336b909d0913ddefe0df41ea7dd7da6d89ddb4f8eef6ac60b8f",
      "010128b52ffd20780d0200e402746d702f6300a40100409c0065eede15b1d6a20ac9cb9136dd8bebe910e276"
      "b35b5fff33811cc20b9df996be1f050700408000f1205f5223803d401e052802" },
    { "eede15b1d6a20ac9cb9136dd8bebe910e276b35b5fff33811cc20b9df996be1f",
      "010028b52ffd200529000068656c6c6f" },
};

Test(format, fixed_stored_bytes_read_back) {
    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        long size;
        unsigned char *bytes = OPENSSL_hexstr2buf(objects[i].stored, &size);
        save("object", bytes, (size_t)size);
        OPENSSL_free(bytes);
        ask("-x set wb:1:object:acme:%s <object", objects[i].hash);
    }
    struct saving saved = { 0 };
    TEXT_COPY(saved.tree.root, objects[0].hash);
    const char *volume = show(&saved, CHECKPOINT_VOLUME, NULL);
    cr_expect(text_starts(volume, "d tmp 1777 0 @5\n"
                                  "f tmp/a 600 5 @-7 \"hello\"\n"
                                  "h tmp/b 600 0 -> tmp/a\n"
                                  "f tmp/c 644 40000 "),
              "%s", volume);
    static const char sparse[40000] = { [100] = 'h', 'e', 'l', 'l', 'o' };
    expect_contents(&saved, "/tmp/c", sparse, sizeof sparse);
    ask("flushall");
}
