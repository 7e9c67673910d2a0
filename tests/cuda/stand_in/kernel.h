// What the stand-in driver knows of a kernel, as a real one knows it from the cubin.

struct Parameter {
  unsigned bytes;  // 0 ends a list
  bool is_pointer;
};

struct Kernel {
  const char* (*launch)(unsigned blocks, unsigned threads, unsigned shared_bytes, void** values);
  const Parameter* parameters;
};

template <class T> constexpr bool kIsPointer = false;
template <class T> constexpr bool kIsPointer<T*> = true;

template <class... Types> const Parameter* parameters_of(void (*)(Types...)) {
  static const Parameter parameters[] = {{sizeof(Types), kIsPointer<Types>}..., {}};
  return parameters;
}

#undef EMU_ENTRY
#define EMU_ENTRY(name)                                                                          \
  static const char* launch_##name(unsigned blocks, unsigned threads, unsigned shared, void** all) { \
    return emu::launch([](void** values) { emu::unpack(name, values); }, blocks, threads, shared, all); \
  }                                                                                              \
  extern "C" __attribute__((visibility("default")))                                              \
  const Kernel describe_##name = {launch_##name, parameters_of(name)};
