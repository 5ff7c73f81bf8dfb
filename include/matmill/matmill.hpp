// matmill's C++20 interface: inline code over the C interface. It needs no CUDA header.
#pragma once

#include <matmill/cpp/base.hpp>
#include <matmill/cpp/context.hpp>
#include <matmill/cpp/custom.hpp>
#include <matmill/cpp/gemm.hpp>
#include <matmill/cpp/multiply.hpp>
#include <matmill/cpp/operand.hpp>
#include <matmill/cpp/select.hpp>
#include <matmill/cpp/view.hpp>
