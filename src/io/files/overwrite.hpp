// Which existing files a result may replace.
#pragma once

#include <matmill/c/base.h>

#include <string>

namespace mm {

// Where the output `path` is to lie. A symbolic link is written through, as a shell would, even if
// the file that it names is yet to be made. Throws if something other than a file is there.
std::string target_of(const std::string& path);

// Throws if a file is there that is read-only or, without `overwrite`, a container that holds
// anything but an earlier result.
void check_replaceable(const std::string& path, bool overwrite,
                       matmill_status status = MATMILL_INVALID_ARGUMENT);

}  // namespace mm
