// Element dropout. Each draw is a hash of the seed and the element's place, so no mask is stored,
// and none depends on the processor or the number of threads.
#include "numbers.h"

// A bijection in which each bit of `x` changes about half of the result's.
inline Words scramble(Words x) {
  x = (x ^ x >> 16) * 0x85ebca6b;  // MurmurHash3's multipliers
  x = (x ^ x >> 13) * 0xc2b2ae35;
  return x ^ x >> 16;
}

template <class T>
struct Dropout {
  Index parts, count, dropped;  // of every 256
  const Index* seed;
  const T* in;
  T* out;

  void forward(Index part) const {
    const uint32_t low = *seed, high = *seed >> 32, least = dropped;
    const float scale = 256.f / (256 - dropped);
    const Index vectors = vectors_for(count), end = vectors * (part + 1) / parts * LANES;
    for (Index n = vectors * part / parts * LANES; n < end; n += LANES) {
      const Words draws = scramble(scramble((Words)lane_numbers() + uint32_t(n) + low) ^ high);
      const Floats kept = draws >> 24 >= least ? Floats{} + scale : Floats{};
      store(out + n, load(in + n, count - n) * kept, count - n);
    }
  }
};

EXPORT_AS(Dropout, forward, float)
EXPORT_AS(Dropout, forward, bfloat16)
