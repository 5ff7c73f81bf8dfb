// The writer of checksum_sink(), for a job whose blocks are summed by several processes.
#pragma once

#include "io/sink.hpp"

namespace mm {

class SummingWriter : public Writer {
 public:
  // Instead of finish_block(), for a block that another writer is to report.
  virtual std::complex<double> take_sum(const Window& block) = 0;

  // Instead of writing the block's pieces.
  virtual void put_sum(const Window& block, std::complex<double> sum) = 0;
};

}  // namespace mm
