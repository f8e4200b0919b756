/* requirements.h: what native needs of a host. Each error names the cause and the cure. */
#pragma once

#include "providers/providers.h"

bool requirements_choose_disk(const struct provider_config *config);

/* Stops at the first that is not met. */
int requirements_check(const struct provider_config *config, struct wb_error *err);
/* Goes through them all. */
provider_examiner requirements_report;
/* That the provider's folder can hold the images of volumes. */
int requirements_check_folder(int folder, struct wb_error *err);
