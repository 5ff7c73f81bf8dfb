// Temporary copies of inputs that cannot be read as they are: a pipe, or text in another encoding.
#pragma once

#include <functional>
#include <string>

#include "io/files/input_file.hpp"

namespace mm {

class Temporary;

// What `fill` writes, as a file of that name whose identity depends on its contents alone.
File plain_copy(const std::string& name, const std::function<void(Temporary&)>& fill);

bool is_pipe(const std::string& path);
File copy_of_pipe(const std::string& path);

// `encoding` is a name that iconv knows.
File utf8_copy(const File& text, const std::string& encoding);

// A source that was opened from such a copy, answering for the original. A pipe has none.
SourcePtr copied_source(SourcePtr source, std::shared_ptr<const InputFile> original);

}  // namespace mm
