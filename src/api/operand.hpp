#pragma once

#include <matmill/matmill.h>

#include "io/sink.hpp"
#include "io/source.hpp"

struct matmill_source {
  mm::SourcePtr source;
};

struct matmill_sink {
  mm::SinkPtr sink;
};
