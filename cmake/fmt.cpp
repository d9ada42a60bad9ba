// Debian ships fmt only as a shared library. Compiling its implementation once, here, keeps the binary
// self-contained while every other file includes just the light <fmt/core.h>.
#include <fmt/format-inl.h>

template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
