// A spreadsheet with 11 planted bugs. An input is one command: a letter, and then its operands.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// As if the function were in another source file.
#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) ? void() : sheet::check_failed(#condition, __FILE__, __LINE__))

namespace sheet {

[[noreturn]] APART void check_failed(const char *condition, const char *file, int line) {
  std::fprintf(stderr, "%s:%d: Check failed: %s\n", file, line, condition);
  std::abort();
}

class Operands {
 public:
  explicit Operands(std::string_view text) : text_(text) {}
  int next() {
    if (text_.empty()) return 0;
    uint8_t byte = text_.front();
    text_.remove_prefix(1);
    return byte;
  }
  std::string_view rest() const { return text_; }

 private:
  std::string_view text_;
};

struct Style {
  int width = 8, colour = 0;
};

struct Cell {
  int value = 0;
  int refers_to = -1;
  std::unique_ptr<Style> style;
};

APART std::optional<int> parse_number(std::string_view text) {
  int number = 0;
  for (char digit : text) {
    if (digit < '0' || digit > '9') return std::nullopt;
    number = number * 10 + digit - '0';
  }
  return number;
}

class Sheet {
 public:
  Sheet() : cells_(6), widths_(5, 8) {}

  APART int value_at(size_t index) const { return cells_.at(index).value; }
  APART int show(size_t index) const { return std::printf("%d\n", value_at(index)); }
  APART int copy(size_t from) { return cells_[0].value = value_at(from); }

  APART void resize_column(size_t column, int width) { widths_.at(column) = width; }

  APART void enter(std::string_view text) { cells_[0].value = parse_number(text).value(); }

  APART int append_columns(int count) {
    int &first = widths_.front();
    for (int i = 0; i < count; i++) widths_.push_back(i);
    return first;
  }

  APART int total_width(size_t first, size_t last) const {
    int total = 0;
    for (size_t column = first; column <= last; column++) total = total * 3 + widths_[column];
    return total;
  }

  APART void paint(size_t index, int colour) { cells_[index % cells_.size()].style->colour = colour; }

  APART int apply(int operation, int left, int right) const {
    switch (operation) {
      case '+': return left + right;
      case '%': return left % right;
      case '/': return left / right;
      default: return 0;
    }
  }

  void link(size_t from, size_t to) { cells_[from % cells_.size()].refers_to = to % cells_.size(); }

  APART int evaluate(size_t index) {
    const Cell &cell = cells_[index];
    return cell.refers_to < 0 ? cell.value : cells_[index].value = follow(cell);
  }

  APART int follow(const Cell &cell) {
    std::string name = "R" + std::to_string(cell.refers_to);
    return evaluate(cell.refers_to) + name.size();
  }

  APART void merge(int first, int last) {
    CHECK(first <= last);
    cells_[0].value = last - first;
  }

  APART int rename(std::string_view old_name) {
    names_ = {{"a", "b"}, {"b", "c"}, {"c", "a"}, {"self", "self"}};
    std::string name(old_name);
    int steps = 0;
    for (auto found = names_.find(name); found != names_.end(); found = names_.find(name)) {
      name = found->second;
      steps++;
    }
    return steps;
  }

 private:
  std::vector<Cell> cells_;
  std::vector<int> widths_;
  std::map<std::string, std::string> names_;
};

}  // namespace sheet

volatile int shown;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  sheet::Operands operands({reinterpret_cast<const char *>(data), size});
  sheet::Sheet sheet;
  int command = operands.next();
  std::string_view text = operands.rest();
  int first = operands.next(), second = operands.next(), third = operands.next();
  switch (command) {
    case 'a': shown = first == 's' ? sheet.show(second) : sheet.copy(second); break;
    case 'b': sheet.resize_column(first, second); break;
    case 'c': sheet.enter(text); break;
    case 'd': shown = sheet.append_columns(first); break;
    case 'e': shown = sheet.total_width(first % 5, second); break;
    case 'f': sheet.paint(first, second); break;
    case 'g':
    case 'h': shown = sheet.apply(first, second, third); break;
    case 'i':
      sheet.link(0, first);
      sheet.link(first, second);
      shown = sheet.evaluate(0);
      break;
    case 'j': sheet.merge(first, second); break;
    case 'k': shown = sheet.rename(text); break;
  }
  return 0;
}
