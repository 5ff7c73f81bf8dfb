#include "mpi/spies.hpp"

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>

namespace {

matmill::test::Spies* spies = nullptr;

bool pretends() { return spies != nullptr && spies->gpus > 0; }

void note_message(int count, MPI_Datatype type) {
  int size = 0;
  MPI_Type_size(type, &size);
  if (spies != nullptr) spies->longest_message = std::max(spies->longest_message, count * size);
}

}  // namespace

matmill::test::Spies::Spies() { spies = this; }
matmill::test::Spies::~Spies() { spies = nullptr; }

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

matmill_status matmill_multiply(const matmill_source* a, const matmill_source* b, matmill_sink* c,
                                const matmill_multiply_options* options, matmill_report* report) {
  matmill_multiply_options changed = *options;
  if (spies != nullptr) {
    ++spies->products;
    if (spies->before_product && !spies->before_product(changed)) {
      report->device = report->device_reason = report->kernel = "skipped";
      return MATMILL_OK;
    }
  }
  return REAL(matmill_multiply)(a, b, c, &changed, report);
}

matmill_status matmill_gpu_count(int32_t* count) {
  if (!pretends()) return REAL(matmill_gpu_count)(count);
  *count = spies->gpus;
  return MATMILL_OK;
}

matmill_status matmill_context_create_gpu(int32_t index, matmill_context** context) {
  return pretends() ? matmill_context_create_cpu(context)
                    : REAL(matmill_context_create_gpu)(index, context);
}

matmill_status matmill_context_device(const matmill_context* context, matmill_device_info* info) {
  const matmill_status status = REAL(matmill_context_device)(context, info);
  if (pretends()) info->free_bytes = matmill::test::Spies::gpu_bytes;
  return status;
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  note_message(count, datatype);
  const int code = PMPI_Bcast(buffer, count, datatype, root, comm);
  if (spies != nullptr) ++spies->broadcasts;
  return code;
}

int MPI_Sendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void* recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status* status) {
  note_message(sendcount, sendtype);
  return PMPI_Sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype,
                       source, recvtag, comm, status);
}
