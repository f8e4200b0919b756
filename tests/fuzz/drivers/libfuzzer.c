/* warmbox-fuzz --target=NAME [LIBFUZZER'S ARGUMENT...]. libFuzzer skips what starts with "--". */
#include <signal.h>
#include <stdio.h>

#include "fuzz/fuzz.h"

#define TARGET_OPTION "--target="

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    if (*argc > 1 && text_starts((*argv)[1], TARGET_OPTION))
        target = fuzz_find((*argv)[1] + strlen(TARGET_OPTION));
    if (!target) {
        fputs("Start with " TARGET_OPTION "NAME, after a folder in tests/fuzz/seeds.\n", stderr);
        exit(2);
    }
    (void)signal(SIGPIPE, SIG_IGN);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    (void)target((struct input){ (const char *)bytes, size });
    return 0;
}
