// Divides each sum of a relationship matrix by the number of variants that both people are called
// at. Those counts are a second product, of masks in i8. The normaliser standardises the genotypes.
#pragma once

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

PluginPtr kinship_plugin(const Job& job);

}  // namespace mm
