// Copies, prints and serializes the fields of a genome's classes, which list them in wb_visit.

namespace wb_ {

struct NoOpVisitor {
  template <class T> void operator()(const char*, T&) const {}
};
template <class T, class = void> constexpr bool has_fields = false;
template <class T>
constexpr bool has_fields<T, decltype(std::declval<T&>().wb_visit(NoOpVisitor{}))> = true;
template <class T, class = void> constexpr bool is_printable = false;
template <class T>
constexpr bool is_printable<T, decltype(void(std::cout << std::declval<T&>()))> = true;
template <class T, class = void> constexpr bool is_readable = false;
template <class T>
constexpr bool is_readable<T, decltype(void(std::cin >> std::declval<T&>()))> = true;
template <class T, class = void> constexpr bool is_range = false;
template <class T>
constexpr bool is_range<T, decltype(void(std::begin(std::declval<T&>())))> = true;
template <class T, class = void> constexpr bool is_resizable = false;
template <class T>
constexpr bool is_resizable<T, decltype(std::declval<T&>().clear())> = true;

template <class T> constexpr bool is_pair = false;
template <class A, class B> constexpr bool is_pair<std::pair<A, B>> = true;

// These three are prefixed because they are called after the program's macros are defined.
template <class T> void wb_swap(T& one, T& other) { std::swap(one, other); }

template <class T> void wb_copy(T& into, const T& from) {
  if constexpr (std::is_array_v<T>)
    for (std::size_t k = 0; k < std::extent_v<T>; k++) wb_copy(into[k], from[k]);
  else if constexpr (std::is_pointer_v<T>)
    into = from ? new std::remove_pointer_t<T>(*from) : nullptr;
  else into = from;
}

template <class T> void wb_release(T& pointers) {
  if constexpr (std::is_array_v<T>) for (auto& each : pointers) wb_release(each);
  else delete pointers;
}

template <class T> void print(std::ostream& os, const T& given) {
  T& value = const_cast<T&>(given);
  const char* gap = "";
  if constexpr (has_fields<T>) {
    value.wb_visit([&](const char* name, auto& field) {
      os << std::exchange(gap, "; ") << name << ": ";
      wb_::print(os, field);
    });
  } else if constexpr (std::is_pointer_v<T>) {
    if (value) os << "{", wb_::print(os, *value), os << "}";
    else os << "null";
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 1) {  // often a bit, not a letter
    if (value > ' ' && value < 127) os << value;
    else os << int(value);
  } else if constexpr (is_printable<T> && !std::is_array_v<T>) {
    os << value;
  } else if constexpr (is_pair<T>) {
    os << "(", wb_::print(os, value.first), os << ", ", wb_::print(os, value.second), os << ")";
  } else if constexpr (std::is_convertible_v<T, long double>) {
    os << (long double)value;  // a __float128
  } else if constexpr (is_range<T>) {
    for (const auto& item : value) {
      constexpr bool is_class = has_fields<std::decay_t<decltype(item)>>;
      os << std::exchange(gap, " ") << (is_class ? "{" : "");
      wb_::print(os, item);
      os << (is_class ? "}" : "");
    }
  } else {
    os << "?";
  }
}

template <class T> void serialize(Archive& archive, T& value) {
  if constexpr (has_fields<T>) {
    value.wb_visit([&](const char*, auto& field) { wb_::serialize(archive, field); });
  } else if constexpr (std::is_pointer_v<T>) {
    char is_present = value != nullptr;
    archive.bytes(&is_present, 1);
    if (is_present && !value) value = new std::remove_pointer_t<T>();
    if (is_present) wb_::serialize(archive, *value);
  } else if constexpr (std::is_array_v<T> && !std::is_arithmetic_v<std::remove_all_extents_t<T>>) {
    for (auto& item : value) wb_::serialize(archive, item);
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    archive.bytes(&value, sizeof value);
  } else if constexpr (is_pair<T>) {
    wb_::serialize(archive, const_cast<std::decay_t<decltype(value.first)>&>(value.first));
    wb_::serialize(archive, value.second);
  } else if constexpr (is_range<T> && is_resizable<T>) {
    Word count = value.size();
    archive.bytes(&count, sizeof count);
    if (archive.is_reading && count > Word(archive.end - archive.at)) throw Archive::Corrupt{};
    if (archive.is_reading) {
      for (value.clear(); count--;) {
        typename T::value_type item{};
        wb_::serialize(archive, item);
        value.insert(value.end(), item);
      }
    } else {  // copies, as the items of a vector<bool> have no address
      for (typename T::value_type item : value) wb_::serialize(archive, item);
    }
  } else if constexpr (is_printable<T> && is_readable<T>) {
    std::ostringstream digits;
    digits << std::setprecision(std::numeric_limits<T>::max_digits10) << value;
    std::string text = digits.str();
    wb_::serialize(archive, text);
    if (archive.is_reading) std::istringstream(text) >> value;
  } else {
    fail("A field of the genome has a type that cannot be saved or sent. Use arrays or vectors.");
  }
}

}  // namespace wb_
