// Runs a kernel's threads one after another in a given order, and watches what they do to memory.
#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <string>
#include <unordered_map>
#include <vector>

struct Dim3 { unsigned x; };
Dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {
constexpr long NOBODY = -1, SEVERAL = -2;

struct Element {
  uint64_t seen = 0;  // its value when the running thread first met it, or after that thread's last atomic
  int size = 0;
  long visitor = NOBODY, plain_writer = NOBODY, atomic_writer = NOBODY;
};

std::unordered_map<void*, Element> elements;
std::vector<std::pair<void*, Element*>> visited;
long running, accesses;
std::string fault;
std::jmp_buf thread_start;

uint64_t value_at(void* address, int size) {
  uint64_t value = 0;
  std::memcpy(&value, address, size);
  return value;
}

void add_writer(long& writer) { writer = writer == NOBODY || writer == running ? running : SEVERAL; }

bool is_contested(const Element& element) {
  const long plain = element.plain_writer, atomic = element.atomic_writer;
  return plain == SEVERAL || (plain != NOBODY && atomic != NOBODY && atomic != plain);
}
}  // namespace

void check_index(long long index, long long length) {
  if (index >= 0 && index < length) return;
  if (fault.empty()) fault = "index " + std::to_string(index) + " is outside an axis of " + std::to_string(length);
  std::longjmp(thread_start, 1);
}

void note_access(void* address, int size) {
  ++accesses;
  Element& element = elements[address];
  if (element.visitor == running) return;
  element.visitor = running, element.size = size, element.seen = value_at(address, size);
  visited.emplace_back(address, &element);
}

void note_atomic(void* address, int size) {
  Element& element = elements[address];
  if (element.seen != value_at(address, size)) add_writer(element.atomic_writer);
  element.seen = value_at(address, size);
}

// Kernels are built with -fsanitize, which calls these where C++ leaves the result undefined.
#define UNDEFINED(check, message) extern "C" void __ubsan_handle_##check(void*, void*, void*) { fault = message; }
UNDEFINED(add_overflow, "a signed sum overflows")
UNDEFINED(sub_overflow, "a signed difference overflows")
UNDEFINED(mul_overflow, "a signed product overflows")
UNDEFINED(negate_overflow, "a negation overflows")
UNDEFINED(divrem_overflow, "a quotient overflows")
UNDEFINED(shift_out_of_bounds, "a shift is negative or wider than its type")
UNDEFINED(float_cast_overflow, "a float does not fit the integer that it is cast to")

// Returns what went wrong, or "". `work` gets each thread's number of array accesses, and `races` marks
// the arguments (given by their `spans` of memory) in which two threads changed one element,
// at least one of them without an atomic.
extern "C" const char* launch(void (*thread)(void**), void** arguments, int n_arguments, void* (*spans)[2], int blocks,
                              int block_size, const long* order, long* work, bool* races) {
  gridDim.x = blocks, blockDim.x = block_size;
  elements = {}, fault.clear();
  for (long turn = 0; turn < (long)blocks * block_size && fault.empty(); ++turn) {
    running = order[turn], accesses = 0;
    blockIdx.x = running / block_size, threadIdx.x = running % block_size;
    visited.clear();
    if (setjmp(thread_start)) break;
    thread(arguments);
    for (auto [address, element] : visited)
      if (element->seen != value_at(address, element->size)) add_writer(element->plain_writer);
    work[running] = accesses;
  }
  for (const auto& [address, element] : elements)
    if (is_contested(element))
      for (int a = 0; a < n_arguments; ++a) races[a] |= spans[a][0] <= address && address < spans[a][1];
  return fault.c_str();
}
