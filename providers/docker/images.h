/* images.h: the engine's images, fitted for sandboxes. These block, and are the provider's calls.
 *
 * A fitted image is the template's with one more layer, which has the agent, `user` in /etc/passwd
 * and /etc/group, and /workspace, /home/user, /tmp and /run as real folders. For IMAGE_NONE it is a
 * bare root, on which a container must mount the host's software. A wb_image's id is the engine's.
 */
#pragma once

#include <warmbox/image.h>

#include "providers/docker/api.h"

#define DOCKER_AGENT_PATH "/.warmbox/agent"
#define DOCKER_BARE_LABEL "warmbox.bare" /* not empty on the image for IMAGE_NONE */

int docker_image_fetch(struct docker_api *api, struct wb_fetch *fetch, struct wb_image *image,
                       struct wb_error *err);
/* `container` was made from `image`, which then becomes the result. */
int docker_image_commit(struct docker_api *api, const char *container, const char *recipe,
                        struct wb_image *image, struct wb_error *err);
/* Removes our own images and tags, but for those `kept` and those that a container uses. */
int docker_image_collect(struct docker_api *api, const struct strings *kept, struct wb_error *err);
