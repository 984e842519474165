// What the CUDA C++ from cupyx.jit needs to build for the host. Every array access is checked and reported.
#include <math.h>
#include <stddef.h>

#include <tuple>
#include <type_traits>
#include <utility>

// Inlined as on a GPU, so that products fuse with sums across calls.
#define __device__ inline __attribute__((always_inline))
#define __global__
#define CUDART_INF INFINITY
#define CUDART_INF_F INFINITY
#define CUDART_NAN NAN
namespace STD = std;

struct Dim3 { unsigned x; };
extern Dim3 threadIdx, blockIdx, blockDim, gridDim;
void check_index(long long index, long long length);
void note_access(void* address, int size);
void note_atomic(void* address, int size);

template <int N> struct Dim {};

template <class T, int N, bool Contiguous, bool Index32> struct CArray {
  char* data;
  ptrdiff_t extent[N], stride[N];

  const ptrdiff_t* shape() const { return extent; }
  ptrdiff_t size() const {
    ptrdiff_t product = 1;
    for (ptrdiff_t length : extent) product *= length;
    return product;
  }
  auto get_shape() const { return shape_of(std::make_index_sequence<N>()); }
  template <size_t... D> auto shape_of(std::index_sequence<D...>) const { return std::make_tuple(extent[D]...); }

  char* locate(const long long* index, int given) const {
    char* address = data;
    for (int d = 0; d < given; ++d) {
      check_index(index[d], extent[d]);
      address += index[d] * stride[d];
    }
    return address;
  }
  // Opaque and without branches at the caller, or g++ would fuse no product with a sum across an access.
  template <class... I> __attribute__((noinline)) T& element(I... i) const noexcept {
    const long long index[] = {(long long)i...};
    char* address = locate(index, N);
    note_access(address, sizeof(T));
    return *(T*)address;
  }
  template <class... I> auto rest(I... i) const {
    const long long index[] = {(long long)i...};
    constexpr int given = sizeof...(I);
    CArray<T, N - given, Contiguous, Index32> view{locate(index, given)};
    for (int d = given; d < N; ++d) view.extent[d - given] = extent[d], view.stride[d - given] = stride[d];
    return view;
  }
  __device__ T& operator[](long long i) const { return element(i); }
  template <class P> __attribute__((noinline)) T& _indexing(P p) const noexcept {
    return std::apply([&](auto... i) -> T& { return element(i...); }, p);
  }
  auto _slicing(int i) const { return rest(i); }
  template <class P, int K> auto _slicing(P p, Dim<K>) const {
    return std::apply([&](auto... i) { return rest(i...); }, p);
  }
};

template <class A, class B> auto min(A a, B b) { return b < a ? b : a; }
template <class A, class B> auto max(A a, B b) { return a < b ? b : a; }

template <class A, class B> auto _floor_divide(A a, B b) -> decltype(a / b) {
  if constexpr (std::is_floating_point_v<decltype(a / b)>) return floor(a / b);
  else return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

template <class T> T exchange_atomically(T* address, T value) {
  T old = *address;
  *address = value;
  note_atomic(address, sizeof(T));
  return old;
}
template <class T, class V> T atomicAdd(T* p, V v) { return exchange_atomically<T>(p, *p + v); }
template <class T, class V> T atomicOr(T* p, V v) { return exchange_atomically<T>(p, *p | v); }
template <class T, class V> T atomicAnd(T* p, V v) { return exchange_atomically<T>(p, *p & v); }
template <class T, class V> T atomicMax(T* p, V v) { return exchange_atomically<T>(p, max(*p, (T)v)); }
template <class T, class V> T atomicMin(T* p, V v) { return exchange_atomically<T>(p, min(*p, (T)v)); }
template <class T, class V> T atomicExch(T* p, V v) { return exchange_atomically<T>(p, v); }
template <class T, class E, class V> T atomicCAS(T* p, E e, V v) {
  return exchange_atomically<T>(p, *p == (T)e ? (T)v : *p);
}

template <class... A, size_t... I> void unpack(void (*kernel)(A...), void** arguments, std::index_sequence<I...>) {
  kernel(*(A*)arguments[I]...);
}
template <class... A> void run_thread(void (*kernel)(A...), void** arguments) {
  unpack(kernel, arguments, std::index_sequence_for<A...>());
}
