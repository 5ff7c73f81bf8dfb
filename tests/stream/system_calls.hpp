// Lets a test watch or fail the calls that touch files. The linker sends them here with --wrap.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace mm::test {

// Is told of each call before it is made, on the thread that makes it. Returns 0 to let it go
// ahead, or an errno. A write that is to fail stores half of its bytes first.
using CallHook = std::function<int(std::string_view call, const std::string& path)>;

// Only while no job is running. Null removes it.
void set_call_hook(CallHook hook);

}  // namespace mm::test
