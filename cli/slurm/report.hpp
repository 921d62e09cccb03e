// Slurm's two kinds of table: squeue's, laid out by a format, and sacct's, with a rule under the heading.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "api/units.hpp"
#include "options/arguments.hpp"
#include "text/terminal.hpp"

namespace giveway::cli::slurm {

struct FieldName {
  char letter = 0;        // for -o
  std::string_view name;  // for -O, and for sacct
  std::string_view heading;
  int width = 0;             // in a ruled table; negative to align left
  bool isUsersText = false;  // a user wrote it, so separators in it must be escaped
  bool isPrivate = false;    // only a job's owner sees it
};

template <class Row>
struct Field {
  FieldName names;
  std::string (*text)(const Row& row);
};

template <std::size_t kSize>
struct Literal {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): it is what a string literal is
  constexpr Literal(const char (&text)[kSize]) : letters(std::to_array(text)) {}
  std::array<char, kSize> letters;
};

// The text of a field that is the same in every row.
template <class Row, Literal kText>
std::string always(const Row& /*row*/) {
  return kText.letters.data();
}

inline constexpr int kAsWideAsNeeded = -1;

constexpr FieldName usersText(FieldName field) {
  field.isUsersText = true;
  return field;
}

constexpr FieldName privateText(FieldName field) {
  field.isPrivate = true;
  return usersText(field);
}

struct Column {
  std::size_t field = 0;
  int width = 0;  // 0 neither pads nor cuts
  bool onTheRight = false;
  std::string before;
  std::string after;
  bool isUsersText = false;
};
using Columns = std::vector<Column>;
using FieldNames = std::vector<FieldName>;

// All three throw InputError naming the fields that there are.
Columns parseLetterFormat(const FieldNames& names, const std::string& format);  // %.18i %9P
Columns parseNameFormat(const FieldNames& names, const std::string& format);    // jobid:.10,name
Columns parseRuledFormat(const FieldNames& names, const std::string& format);   // JobID,JobName%30

// From -o or -O, or else `usual`.
Columns chosenColumns(const FieldNames& names, const Arguments& arguments, const std::string& usual);

// The first row is the heading, which --noheader leaves out.
void printFormatted(Columns columns, const Table& table, const Arguments& arguments);
void printRuled(const Columns& columns, const Table& table, const Arguments& arguments);
const Options& ruledOptions();

std::string sortFormat(const std::string& sort);  // "P,-i" becomes "%P%i"
// The positions of `keys`' rows, less its heading, in the order that `--sort=P,-i` asks for.
std::vector<std::size_t> sortedOrder(const Table& keys, const std::string& sort);

template <class Row>
FieldNames namesOf(const std::vector<Field<Row>>& fields) {
  FieldNames names;
  for (const Field<Row>& field : fields) names.push_back(field.names);
  return names;
}

template <class Row>
void addTo(Table& table, const std::vector<Field<Row>>& fields, const Columns& columns,
           const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    Words& cells = table.emplace_back();
    cells.reserve(columns.size());
    for (const Column& column : columns) cells.push_back(fields[column.field].text(row));
  }
}

template <class Row>
Table tabulate(const std::vector<Field<Row>>& fields, const Columns& columns, const std::vector<Row>& rows) {
  Table table(1);
  for (const Column& column : columns) {
    const FieldName& names = fields[column.field].names;
    table.front().emplace_back(names.heading.empty() ? names.name : names.heading);
  }
  addTo(table, fields, columns, rows);
  return table;
}

template <class Row>
std::vector<Row> sorted(const std::vector<Field<Row>>& fields, const std::vector<Row>& rows,
                        const std::string& sort) {
  const Table keys = tabulate(fields, parseLetterFormat(namesOf(fields), sortFormat(sort)), rows);
  std::vector<Row> result;
  for (const std::size_t position : sortedOrder(keys, sort)) result.push_back(rows[position]);
  return result;
}

}  // namespace giveway::cli::slurm
