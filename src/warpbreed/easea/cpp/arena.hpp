// The memory that a guarded thread allocates. Elsewhere, allocation is the C library's.
// codegen/build.py has the linker redirect the program's malloc, calloc, realloc and free here.

namespace wb_ {
namespace {

// Blocks whose sizes are powers of two. All are dropped at once, when the next loop begins.
struct Arena {
  struct alignas(16) Header {
    std::size_t size;
    Header* next_free;
  };
  static constexpr std::size_t BYTES = std::size_t(1) << 30;
  char *start, *top;
  Header* free_blocks[32];

  static int rank_of(std::size_t size) { return 64 - __builtin_clzll(size + sizeof(Header) - 1); }
  bool holds(const void* address) const { return start <= address && address <= top; }
  void clear() { *this = {start, start}; }

  void* allocate(std::size_t size) {
    if (size >= BYTES) leave_guard(NO_ROOM);
    int rank = rank_of(size);
    Header* block = free_blocks[rank];
    if (block) {
      free_blocks[rank] = block->next_free;
    } else {
      if (std::size_t(1) << rank > BYTES - (top - start)) leave_guard(NO_ROOM);
      block = reinterpret_cast<Header*>(std::exchange(top, top + (std::size_t(1) << rank)));
    }
    block->size = size;
    return block + 1;
  }

  Header* header(const void* address) const {
    if (!holds(address)) leave_guard(SHARED_WRITE);
    return static_cast<Header*>(const_cast<void*>(address)) - 1;
  }

  void deallocate(void* address) {
    Header* block = header(address);
    block->next_free = std::exchange(free_blocks[rank_of(block->size)], block);
  }
};

Arena* arena() { return static_cast<Arena*>(thread_state.worker); }

}  // namespace

bool is_in_arena(const void* address) { return arena()->holds(address); }
std::size_t allocated_size(const void* block) { return arena()->header(block)->size; }

}  // namespace wb_

extern "C" {

void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void*, size_t);
void __real_free(void*);

void* __wrap_malloc(size_t size) {
  return wb_::arena() ? wb_::arena()->allocate(size) : __real_malloc(size);
}

void __wrap_free(void* block) {
  if (!wb_::arena()) __real_free(block);
  else if (block) wb_::arena()->deallocate(block);
}

void* __wrap_calloc(size_t count, size_t size) {
  if (!wb_::arena()) return __real_calloc(count, size);
  if (__builtin_mul_overflow(count, size, &size)) return nullptr;
  return std::memset(wb_::arena()->allocate(size), 0, size);
}

void* __wrap_realloc(void* block, size_t size) {
  if (!wb_::arena()) return __real_realloc(block, size);
  void* larger = wb_::arena()->allocate(size);
  if (block) std::memcpy(larger, block, std::min(size, wb_::allocated_size(block)));
  __wrap_free(block);
  return larger;
}

// lgamma writes the global signgam. These replace it where the program never reads that.
double __wrap_lgamma(double x) { int sign; return lgamma_r(x, &sign); }
float __wrap_lgammaf(float x) { int sign; return lgammaf_r(x, &sign); }

void* wb_new(size_t size) {
  for (;; std::get_new_handler()()) {
    if (void* block = __wrap_malloc(size)) return block;
    if (!std::get_new_handler()) throw std::bad_alloc();
  }
}

}  // extern "C"

// Weak symbols, since a program may define its own.
[[gnu::weak, gnu::alias("wb_new")]] void* operator new(size_t size);
[[gnu::weak]] void* operator new(size_t size, const std::nothrow_t&) noexcept {
  try {
    return operator new(size);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}
[[gnu::weak]] void operator delete(void* block) noexcept { __wrap_free(block); }
[[gnu::weak]] void operator delete(void* block, size_t) noexcept { operator delete(block); }
