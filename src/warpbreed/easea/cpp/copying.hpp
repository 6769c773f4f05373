// Checks that a copy equals its individual. Only a copy outlives the guarded thread that made it.

namespace wb_ {

template <class T> constexpr bool is_sequence = std::is_same_v<T, std::string>;
template <class T> constexpr bool is_sequence<std::vector<T>> = true;

// Whether copying and destroying it runs none of the program's code.
template <class T> bool is_plain() {
  if constexpr (has_fields<T>) {
    static bool is_seen = false, result = true;  // a class may point to its own kind
    alignas(T) static char unread[sizeof(T)];
    if (!std::exchange(is_seen, true))
      reinterpret_cast<T*>(unread)->wb_visit([](const char*, auto& field) {
        if (!wb_::is_plain<std::remove_reference_t<decltype(field)>>()) result = false;
      });
    return result;
  } else if constexpr (std::is_array_v<T> || std::is_pointer_v<T>) {
    return wb_::is_plain<std::remove_cv_t<std::remove_pointer_t<std::decay_t<T>>>>();
  } else if constexpr (is_sequence<T>) {
    using Item = typename T::value_type;
    return !std::is_pointer_v<Item> && wb_::is_plain<Item>();  // a copy would share what they hold
  } else {
    return std::is_trivially_copyable_v<T>;
  }
}

// Whether a copy of this part of a plain individual would be whole, and would point neither into
// the thread's arena nor into the original.
template <class T, class Whole> bool survives_copying(T& value, const Whole* whole) {
  bool result = true;
  auto check = [&](auto& part) { result = result && wb_::survives_copying(part, whole); };
  using Item = std::remove_all_extents_t<T>;
  if constexpr (alignof(T) < alignof(void*) || std::is_floating_point_v<Item>) {
    // It holds no address.
  } else if constexpr (has_fields<T>) {
    value.wb_visit([&](const char*, auto& field) { check(field); });
  } else if constexpr (std::is_pointer_v<T>) {
    // Of an array, only the first item is copied. One with destructors could not be deleted.
    if (!value) return true;
    result = is_in_arena(value) ? allocated_size(value) == sizeof *value
                                : !std::is_trivially_destructible_v<std::remove_pointer_t<T>>;
    check(*value);
  } else if constexpr (std::is_array_v<T> || is_sequence<T>) {
    if constexpr (!std::is_same_v<T, std::vector<bool>>) for (auto& item : value) check(item);
  } else {
    for (std::size_t at = 0; at < sizeof value; at += sizeof(void*)) {
      const void* word;
      std::memcpy(&word, (const char*)std::addressof(value) + at, sizeof word);
      if (is_in_arena(word) || (whole <= word && word <= whole + 1)) return false;
    }
  }
  return result;
}

}  // namespace wb_
