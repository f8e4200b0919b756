#include "agent/stand_ins.h"

#include <netinet/in.h>
#include <uthash.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"

#define FIRST_ADDRESS UINT32_C(0x7f800001)
#define LAST_ADDRESS UINT32_C(0x7ffffffe)

struct stand_in {
    uint32_t address;
    char *name;
    UT_hash_handle name_handle, address_handle;
    struct stand_in *prev, *next;
};

static struct stand_in *by_name, *by_address, *by_last_use;

static struct stand_in *find_address(uint32_t address) {
    struct stand_in *found;
    HASH_FIND(address_handle, by_address, &address, sizeof address, found);
    return found;
}

static uint32_t next_address(void) {
    static uint32_t latest = LAST_ADDRESS;
    do
        latest = latest == LAST_ADDRESS ? FIRST_ADDRESS : latest + 1;
    while (find_address(latest));
    return latest;
}

static void forget(struct stand_in *entry) {
    HASH_DELETE(name_handle, by_name, entry);
    HASH_DELETE(address_handle, by_address, entry);
    DL_DELETE(by_last_use, entry);
    free(entry->name);
    free(entry);
}

static struct stand_in *add(const char *name) {
    struct stand_in *entry = NEW(struct stand_in);
    *entry = (struct stand_in){ .address = next_address(), .name = xstrdup(name) };
    HASH_ADD_KEYPTR(name_handle, by_name, entry->name, strlen(name), entry);
    HASH_ADD(address_handle, by_address, address, sizeof entry->address, entry);
    DL_APPEND(by_last_use, entry);
    if (HASH_CNT(name_handle, by_name) > STAND_INS_MAX)
        forget(by_last_use);
    return entry;
}

static struct stand_in *use(struct stand_in *entry) {
    DL_DELETE(by_last_use, entry);
    DL_APPEND(by_last_use, entry);
    return entry;
}

uint32_t stand_in_for(const char *name) {
    const char *dot = strrchr(name, '.');
    if (text_equal(dot ? dot + 1 : name, "localhost"))
        return INADDR_LOOPBACK;
    struct stand_in *entry;
    HASH_FIND(name_handle, by_name, name, strlen(name), entry);
    return (entry ? use(entry) : add(name))->address;
}

const char *stand_in_name(uint32_t address) {
    struct stand_in *entry = find_address(address);
    return entry ? use(entry)->name : NULL;
}
