// The input's first byte picks a cast, and its second where the object lives.
#include <stddef.h>
#include <stdint.h>

namespace zoo {
struct Animal {
  virtual ~Animal() {}
  virtual int legs() { return 0; }
};
struct Dog : Animal {
  int tricks = 1;
};
struct Cat : Animal {
  int lives = 9;
};
struct Puppy : Dog {};

struct Pet {
  virtual ~Pet() {}
  int owner = 2;
};
struct Parrot : Animal, Pet {
  int words = 3;
};
struct Goldfish : Animal, Pet {};
// Has two Animals, and only one of them is part of a Dog.
struct Chimera : Dog, Cat {};

// A diamond, whose constructors and destructors check `this` while the object is incomplete.
struct Swimmer : virtual Animal {
  Swimmer() { depth = legs(); }
  ~Swimmer() override { depth = legs(); }
  int depth;
};
struct Flyer : virtual Animal {
  Flyer() { height = legs(); }
  int height;
};
struct Duck : Swimmer, Flyer {};
struct Eagle : Flyer {};
struct Mallard : Pet, Duck {};

// No virtual functions, so clang checks nothing.
struct Plain {
  int tag = 0;
};
struct Wide : Plain {
  int extra = 0;
};
} // namespace zoo

using namespace zoo;

static void *volatile kept;

template <class To, class From> __attribute__((noinline)) static void cast(From *object) {
  kept = static_cast<To *>(object);
}

template <class Object, class From, class To, class Through = From> static void attempt(char place) {
  static Object global;
  Object local;
  Object *heap = new Object;
  Through *object = place == 'g' ? &global : place == 's' ? &local : heap;
  cast<To, From>(object);
  delete heap;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  switch (size == 2 ? data[0] : 0) {
  case 'a': attempt<Dog, Animal, Dog>(data[1]); break;
  case 'b': attempt<Puppy, Animal, Dog>(data[1]); break;
  case 'c': attempt<Parrot, Pet, Parrot>(data[1]); break;
  case 'd': attempt<Parrot, Animal, Parrot>(data[1]); break;
  case 'e': attempt<Chimera, Animal, Cat, Cat>(data[1]); break;
  case 'f': attempt<Duck, Flyer, Duck>(data[1]); break;
  case 'g': attempt<Mallard, Swimmer, Duck>(data[1]); break;
  case 'h': attempt<Mallard, Flyer, Mallard>(data[1]); break;
  case 'i': attempt<Mallard, Flyer, Animal>(data[1]); break;
  case 'j': cast<Dog, Animal>(nullptr); break;

  case 'A': attempt<Cat, Animal, Dog>(data[1]); break;
  case 'B': attempt<Dog, Animal, Puppy>(data[1]); break;
  case 'C': attempt<Goldfish, Pet, Parrot>(data[1]); break;
  case 'D': attempt<Pet, Pet, Parrot>(data[1]); break;
  case 'E': attempt<Chimera, Animal, Dog, Cat>(data[1]); break;
  case 'F': attempt<Eagle, Flyer, Duck>(data[1]); break;
  case 'G': attempt<Duck, Swimmer, Mallard>(data[1]); break;

  case 'p':
    kept = new Plain;
    return static_cast<Wide *>(static_cast<Plain *>(kept))->extra;
  }
  return 0;
}
