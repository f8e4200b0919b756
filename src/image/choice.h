/* choice.h: picks one image among several, by platform or by name. Results are borrowed. */
#pragma once

#include <jansson.h>

#include <warmbox/error.h>

/* As Go names them. */
#if defined(__x86_64__)
#define HOST_ARCHITECTURE "amd64"
#define HOST_VARIANT "v1"
#elif defined(__aarch64__)
#define HOST_ARCHITECTURE "arm64"
#define HOST_VARIANT "v8"
#elif defined(__riscv)
#define HOST_ARCHITECTURE "riscv64"
#define HOST_VARIANT "rva20u64"
#elif defined(__powerpc64__)
#define HOST_ARCHITECTURE "ppc64le"
#define HOST_VARIANT "power8"
#elif defined(__s390x__)
#define HOST_ARCHITECTURE "s390x"
#define HOST_VARIANT ""
#else
#error "name this architecture as images do"
#endif

/* Fails if a config says that it is for another kind of host. */
int choice_check_platform(const json_t *config, struct wb_error *err);
/* Among the descriptors of an index. */
const json_t *choice_by_platform(const json_t *manifests, struct wb_error *err);
/* Among the descriptors of a layout's index, or the entries of a `docker save` manifest. `choice`
 * is a name, a tag or a digest, or "" for the only image. */
const json_t *choice_by_name(const json_t *images, const char *choice, struct wb_error *err);
