// Keeps a job from mixing what an input file held before and after it was saved again.
#pragma once

#include <vector>

#include "stream/product.hpp"

namespace mm {

class Inputs {
 public:
  explicit Inputs(const Source& source) : sources_{&source} {}
  explicit Inputs(const Product& product, const Source* result = nullptr)
      : sources_{product.a.get(), product.b.get(), product.addend.get(), result} {}

  // If this passes, all that has been read so far is what the files held when they were opened.
  void check_unchanged() const {
    for (const Source* source : sources_) {
      if (source != nullptr) source->check_unchanged();
    }
  }

  // Does work that reads them, and then checks. A change is also reported in place of any failure
  // of the work, such as a short read or a failed verification, of which it is the likely cause.
  template <class Work>
  void read(const Work& work) const {
    try {
      work();
    } catch (...) {
      check_unchanged();
      throw;
    }
    check_unchanged();
  }

 private:
  std::vector<const Source*> sources_;
};

}  // namespace mm
