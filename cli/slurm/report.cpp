#include "cli/slurm/report.hpp"

#include <fmt/core.h>

#include <iostream>
#include <numeric>
#include <utility>

#include "cli/sbatch/notation.hpp"

namespace giveway::cli::slurm {
namespace {

constexpr const char* kDigits = "0123456789";
constexpr int kNamedFieldWidth = 20;

std::size_t fieldLettered(const FieldNames& names, char letter) {
  std::string letters;
  for (std::size_t field = 0; field < names.size(); ++field) {
    if (names[field].letter == letter) return field;
    if (names[field].letter != 0) letters += fmt::format(" %{}", names[field].letter);
  }
  throw InputError(fmt::format("the field %{} is not supported; there are{}", letter, letters));
}

// The field with this name, or else the first whose name begins with it.
std::size_t fieldNamed(const FieldNames& names, const std::string& text) {
  Words lower;
  for (const FieldName& field : names) lower.push_back(lowercase(std::string(field.name)));
  const std::string wanted = lowercase(text);
  auto found = std::ranges::find(lower, wanted);
  if (found == lower.end())
    found = std::ranges::find_if(lower, [&](const std::string& name) { return name.starts_with(wanted); });
  if (found != lower.end() && !wanted.empty()) return static_cast<std::size_t>(found - lower.begin());
  std::erase(lower, "");
  throw InputError(fmt::format("the field \"{}\" is not supported; there are {}", text, join(lower, ", ")));
}

// Takes [.][WIDTH] from the front of `text`.
void takeWidth(std::string_view& text, Column& column) {
  column.onTheRight = text.starts_with('.');
  text.remove_prefix(column.onTheRight ? 1 : 0);
  const std::string_view width = text.substr(0, text.starts_with('#') ? 1 : text.find_first_not_of(kDigits));
  column.width = width == "#" ? kAsWideAsNeeded : parseCount(valueOr(std::string(width), "0"), 0);
  text.remove_prefix(width.size());
}

std::string fitted(const std::string& text, const Column& column) {
  if (column.width == 0) return text;
  const auto width = static_cast<std::size_t>(column.width);
  if (std::ranges::all_of(text,
                          [](char letter) { return (letter & 0x80) == 0; })) {  // so each byte is one wide
    std::string cell = text.substr(0, width);
    return cell.insert(column.onTheRight ? 0 : cell.size(), width - cell.size(), ' ');
  }
  return column.onTheRight ? fmt::format("{:>{}.{}}", text, column.width, column.width)
                           : fmt::format("{:<{}.{}}", text, column.width, column.width);
}

// Each of `marks` is written as an escape, as a control character is, so that it cannot be taken for a
// column's end.
std::string cellOf(const std::string& text, const Column& column, std::string_view marks) {
  if (!column.isUsersText || marks.empty()) return printable(text);
  std::string cell;
  for (const char letter : printable(text)) {
    const bool isMark = marks.find(letter) != marks.npos;
    cell += isMark ? fmt::format("\\x{:02x}", static_cast<unsigned char>(letter)) : std::string(1, letter);
  }
  return cell;
}

Columns withKinds(Columns columns, const FieldNames& names) {
  for (Column& column : columns) column.isUsersText = names[column.field].isUsersText;
  return columns;
}

// A cell that had to be cut ends in a plus.
std::string ruledCell(const std::string& text, const Column& column) {
  const bool fits = fmt::format("{:.{}}", text, column.width) == text;
  return fitted(fits ? text : fmt::format("{:.{}}+", text, column.width - 1), column) + " ";
}

// Orders numbers and times by length first, so that 9 comes before 10.
bool comesBefore(const std::string& one, const std::string& other) {
  const auto size = [](const std::string& text) {
    const bool isNumber = !text.empty() && text.front() >= '0' && text.front() <= '9';
    return isNumber ? std::min(text.find('_'), text.size()) : std::string::npos;
  };
  return std::pair<std::size_t, std::string_view>(size(one), one) <
         std::pair<std::size_t, std::string_view>(size(other), other);
}

}  // namespace

Columns parseLetterFormat(const FieldNames& names, const std::string& format) {
  Columns columns;
  std::string_view rest = format;
  std::string literal;
  while (!rest.empty()) {
    const char first = rest.front();
    rest.remove_prefix(1);
    if (first != '%' || rest.starts_with('%')) {
      literal += first;
      rest.remove_prefix(first == '%' ? 1 : 0);
      continue;
    }
    Column column{.before = std::exchange(literal, {})};
    takeWidth(rest, column);
    if (rest.empty())
      throw InputError(fmt::format("the format \"{}\" ends in the middle of a field", format));
    column.field = fieldLettered(names, rest.front());
    rest.remove_prefix(1);
    columns.push_back(column);
  }
  if (columns.empty()) throw InputError(fmt::format("the format \"{}\" has no field", format));
  columns.back().after = literal;
  return withKinds(std::move(columns), names);
}

Columns parseNameFormat(const FieldNames& names, const std::string& format) {
  Columns columns;
  for (const std::string& item : split(format, ",")) {
    if (item.find_first_not_of(' ') == item.npos) continue;  // Open OnDemand's format begins with a blank
    const auto colon = item.find(':');
    Column column{.field = fieldNamed(names, item.substr(0, colon)), .width = kNamedFieldWidth};
    if (colon != std::string::npos) {
      std::string_view rest = std::string_view(item).substr(colon + 1);
      takeWidth(rest, column);
      column.after = rest;
    }
    columns.push_back(column);
  }
  if (columns.empty()) throw InputError("the format has no field");
  return withKinds(std::move(columns), names);
}

Columns parseRuledFormat(const FieldNames& names, const std::string& format) {
  Columns columns;
  for (const std::string& item : split(format, ", ")) {
    const auto percent = item.find('%');
    const std::size_t field = fieldNamed(names, item.substr(0, percent));
    int width = names[field].width;
    if (percent != std::string::npos) {
      const std::string given = item.substr(percent + 1);
      width = given.starts_with('-') ? -parseCount(given.substr(1)) : parseCount(given);
    }
    columns.push_back({.field = field, .width = std::abs(width), .onTheRight = width > 0});
  }
  if (columns.empty()) throw InputError("the format has no field");
  return withKinds(std::move(columns), names);
}

Columns chosenColumns(const FieldNames& names, const Arguments& arguments, const std::string& usual) {
  if (const auto format = arguments.value("Format")) return parseNameFormat(names, *format);
  return parseLetterFormat(names, arguments.value("format").value_or(usual));
}

void printFormatted(Columns columns, const Table& table, const Arguments& arguments) {
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (columns[column].width != kAsWideAsNeeded) continue;
    for (const Words& row : table)
      columns[column].width = std::max(columns[column].width, static_cast<int>(row[column].size()));
  }
  std::string marks;
  for (const Column& column : columns) marks += column.before + column.after;
  std::erase_if(marks, [](char letter) { return letter != '|' && letter != ',' && letter != ';'; });
  for (auto row = table.begin() + (arguments.has("noheader") ? 1 : 0); row != table.end(); ++row) {
    std::string line;
    for (std::size_t column = 0; column < columns.size(); ++column)
      line.append(columns[column].before)
          .append(fitted(cellOf((*row)[column], columns[column], marks), columns[column]))
          .append(columns[column].after);
    std::cout << line << '\n';
  }
}

void printRuled(const Columns& columns, const Table& table, const Arguments& arguments) {
  const bool isParsable = arguments.has("parsable") || arguments.has("parsable2");
  const std::string delimiter = arguments.value("delimiter").value_or("|");
  for (auto row = table.begin() + (arguments.has("noheader") ? 1 : 0); row != table.end(); ++row) {
    const bool isHeading = row == table.begin();
    Words cells;
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const std::string text =
          cellOf((*row)[column], columns[column], isParsable && !isHeading ? delimiter : "");
      cells.push_back(isParsable  ? text
                      : isHeading ? fitted(text, columns[column]) + " "
                                  : ruledCell(text, columns[column]));
    }
    const bool endsInDelimiter = isParsable && !arguments.has("parsable2");
    std::cout << join(cells, isParsable ? delimiter : "") << (endsInDelimiter ? delimiter : "") << '\n';
    if (!isHeading || isParsable) continue;
    for (const Column& column : columns)
      std::cout << std::string(static_cast<std::size_t>(column.width), '-') << ' ';
    std::cout << '\n';
  }
}

const Options& ruledOptions() {
  static const Options options{
      {"format", 'o', "FIELDS", "The columns, each NAME or NAME%WIDTH"},
      {"noheader", 'n', "", "Leave out the heading"},
      {"parsable", 'p', "", "End each field with |"},
      {"parsable2", 'P', "", "Put | between fields"},
      {"delimiter", 0, "TEXT", "With -p or -P, use this in place of |"},
  };
  return options;
}

std::string sortFormat(const std::string& sort) {
  std::string format;
  for (const std::string& key : split(sort, ",")) {
    if (key.find_first_not_of("+-") != key.size() - 1)
      throw InputError(fmt::format("\"{}\" is no order; write it like P,-i", sort));
    format += {'%', key.back()};
  }
  return format;
}

std::vector<std::size_t> sortedOrder(const Table& keys, const std::string& sort) {
  const Words directions = split(sort, ",");
  std::vector<std::size_t> order(keys.size() - 1);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t one, std::size_t other) {
    for (std::size_t key = 0; key < directions.size(); ++key) {
      const std::string& first = keys[one + 1][key];
      const std::string& second = keys[other + 1][key];
      if (first != second) return comesBefore(first, second) != directions[key].starts_with('-');
    }
    return false;
  });
  return order;
}

}  // namespace giveway::cli::slurm
