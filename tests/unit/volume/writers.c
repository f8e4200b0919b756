/* Writes that raise no event. */
#include <linux/aio_abi.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "unit/volume/desk.h"

enum { SIZE = 4096 };

/* On tmpfs a page that has been read is then written with no fault, and so no change of time. */
static volatile char *map_and_read(int fd) {
    volatile char *bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    cr_assert(bytes != MAP_FAILED && bytes[1] == 0);
    return bytes;
}

static int open_saved_file(void) {
    (void)after("head -c 4096 /dev/zero >f");
    return open("f", O_RDWR | O_CLOEXEC);
}

VolumeTest(writers, a_mapped_file_counts_while_it_is_mapped_and_once_after, ALWAYS) {
    int fd = open_saved_file();
    volatile char *bytes = map_and_read(fd);
    fd_release(&fd);
    for (char value = 1; value <= 3; value++) {
        *bytes = value;
        if (value == 3)
            cr_assert_eq(munmap((void *)bytes, SIZE), 0);
        cr_expect(strstr(desk_save(), "workspace/f\n"));
    }
    if (desk.setting < WITH_A_JOURNAL)
        EXPECT_PATHS(desk_save(), "");
}

VolumeTest(writers, a_mapping_between_two_requests_is_seen_with_its_file_open_or_closed, ALWAYS) {
    AUTO_FD int fd = open_saved_file();
    for (char value = 1; value <= 3; value++) {
        volatile char *bytes = map_and_read(fd);
        *bytes = value;
        cr_assert_eq(munmap((void *)bytes, SIZE), 0);
        if (value == 3)
            fd_release(&fd);
        (void)desk_save();
    }
}

VolumeTest(writers, an_asynchronous_write_is_seen, ALWAYS) {
    AUTO_FD int fd = open_saved_file();
    (void)desk_save();
    aio_context_t context = 0;
    struct iocb write = { .aio_lio_opcode = IOCB_CMD_PWRITE,
                          .aio_fildes = (unsigned)fd,
                          .aio_buf = (uintptr_t) "new",
                          .aio_nbytes = 3 };
    cr_assert(syscall(SYS_io_setup, 1, &context) == 0 &&
              syscall(SYS_io_submit, context, 1, (struct iocb *[]){ &write }) == 1 &&
              syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){ 0 }, NULL) == 1);
    (void)desk_save();
}

VolumeTest(writers, a_log_that_is_merely_open_needs_no_hold, WITH_A_JOURNAL) {
    AUTO_FD int fd = open_saved_file();
    for (int tries = 0; *desk_take(); tries++) /* until the tick of its last change has passed */
        cr_assert_lt(tries, 100000);
    cr_expect(changes_are_none(&desk.spec));
    cr_assert_eq(write(fd, "x", 1), 1);
    EXPECT_PATHS(desk_save(), "workspace/f\n");
}
