// A highway layer's gated mix of each token and its rectified transform.
#include "numbers.h"

template <class T>
struct Highway {
  Index parts, tokens, width;
  const T* in;         // [tokens, width]
  const T* projected;  // [tokens, (gate, transform), width]
  T* out;              // backward, its gradient
  T *d_in, *d_projected;

  // Calls `work` with each vector's place in `in` and in `projected`, its length and its values.
  template <class Work>
  void for_each(Index part, Work work) const {
    for (Index token = tokens * part / parts; token < tokens * (part + 1) / parts; token++)
      for (Index n = 0; n < width; n += LANES) {
        const Index at = token * width + n, wide_at = at + token * width, count = width - n;
        work(at, wide_at, count, load(in + at, count), sigmoid(load(projected + wide_at, count)),
             larger(Floats{}, load(projected + wide_at + width, count)));
      }
  }

  void forward(Index part) const {
    for_each(part, [&](Index at, Index, Index count, Floats x, Floats gate, Floats changed) {
      store(out + at, x + gate * (changed - x), count);
    });
  }

  void backward(Index part) const {
    for_each(part, [&](Index at, Index wide_at, Index count, Floats x, Floats gate,
                       Floats changed) {
      const Floats above = load(out + at, count), passed = above * gate;
      store(d_in + at, above - passed, count);
      store(d_projected + wide_at, passed * (1 - gate) * (changed - x), count);
      store(d_projected + wide_at + width, changed > 0 ? passed : Floats{}, count);
    });
  }
};

EXPORT(Highway)
