// A test that runs on the device that its parameter names: "cpu", "simulated" or "gpu".
#pragma once

#include <gtest/gtest.h>

#include "core/error.hpp"
#include "gpu/gpu.hpp"
#include "stream/simulated_device.hpp"

namespace mm::test {

class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      device_ = GetParam() == "gpu"   ? open_gpu(0)
                : GetParam() == "cpu" ? open_cpu()
                                      : std::make_shared<SimulatedDevice>();
    } catch (const Error& error) {
      if (GetParam() != "gpu" || error.status() != MATMILL_NO_DEVICE) throw;
      GTEST_SKIP() << error.what();
    }
  }

  std::shared_ptr<Device> device_;
};

}  // namespace mm::test
