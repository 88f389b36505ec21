#include <cmath>
#include <cstdio>
#include <set>

#include "bench/solvers/studies.hpp"

namespace semblas::mp {
namespace {

/// Okabe and Ito's, which the colour-blind can tell apart.
constexpr std::array<const char*, method_names.size()> colours = {"#d55e00", "#e69f00", "#0072b2",
                                                                  "#009e73", "#cc79a7", "#56b4e9"};
constexpr double panel_width = 440;
constexpr double panel_height = 290;
constexpr double legend_height = 60;

class Drawing {
 public:
  template <class... Values>
  void add(const char* format, Values... values) {
    std::array<char, 400> element{};
    (void)std::snprintf(element.data(), element.size(), format, values...);
    svg_.append(element.data()).append("\n");
  }
  void text(double x, double y, const char* anchor, const std::string& words) {
    add(R"(<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>)", x, y, anchor, words.c_str());
  }
  void line(double x1, double y1, double x2, double y2, const char* colour, double width) {
    add(R"(<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s" stroke-width="%.1f"/>)", x1,
        y1, x2, y2, colour, width);
  }
  void dot(double x, double y, const char* colour) {
    add(R"(<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>)", x, y, colour);
  }
  std::string finish() const { return svg_ + "</svg>\n"; }

 private:
  std::string svg_;
};

std::string time_label(int power) {
  std::array<char, 32> label{};
  (void)std::snprintf(label.data(), label.size(), power < 0 ? "%g ms" : "%g s",
                      std::pow(10, power < 0 ? power + 3 : power));
  return label.data();
}

void draw_panel(Drawing& drawing, const Sweep& sweep, double left, double top) {
  // Heights are in grid steps: decades of time, or tens of bits.
  const auto height = [&](const Trial& trial, double seconds) {
    return sweep.shows_accuracy ? trial.correct_bits / 10 : std::log10(seconds);
  };
  std::set<double> positions;
  std::set<double> heights;
  for (const Trial& trial : sweep.trials) {
    positions.insert(trial.position);
    heights.insert({height(trial, trial.measured_seconds), height(trial, trial.predicted_seconds)});
  }
  const int low = static_cast<int>(std::floor(*heights.begin()));
  const int high = static_cast<int>(std::ceil(*heights.rbegin()));
  const double first = *positions.begin();
  const auto x_of = [&](double position) {
    return left + 80 +
           (panel_width - 120) * std::log(position / first) / std::log(*positions.rbegin() / first);
  };
  const double bottom = top + panel_height - 50;
  const auto y_of = [&](double value) {
    return bottom - (panel_height - 85) * (value - low) / (high - low);
  };

  drawing.text(left + panel_width / 2 + 20, top + 20, "middle", sweep.title);
  for (int step = low; step <= high; ++step) {
    drawing.line(left + 66, y_of(step), left + panel_width - 26, y_of(step), "#dddddd", 1);
    drawing.text(left + 60, y_of(step) + 4, "end",
                 sweep.shows_accuracy ? std::to_string(10 * step) : time_label(step));
  }
  for (const double position : positions)
    drawing.text(x_of(position), bottom + 18, "middle", std::to_string(std::lround(position)));
  drawing.text(left + panel_width / 2 + 20, bottom + 36, "middle", sweep.axis);

  std::array<const Trial*, colours.size()> previous{};
  for (const Trial& trial : sweep.trials) {
    const auto k = static_cast<std::size_t>(trial.method);
    if (const Trial* const from = std::exchange(previous[k], &trial)) {
      drawing.line(x_of(from->position), y_of(height(*from, from->predicted_seconds)),
                   x_of(trial.position), y_of(height(trial, trial.predicted_seconds)), colours[k],
                   1.5);
    }
    drawing.dot(x_of(trial.position), y_of(height(trial, trial.measured_seconds)), colours[k]);
  }
}

}  // namespace

std::string plot(const std::vector<Sweep>& sweeps) {
  const double width = 2 * panel_width;
  const double height =
      legend_height + static_cast<double>(ceil_div(std::ssize(sweeps), 2)) * panel_height;
  Drawing drawing;
  drawing.add(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" font-family="sans-serif" font-size="13">)",
      width, height);
  drawing.add(R"(<rect width="%.0f" height="%.0f" fill="white"/>)", width, height);
  double x = 110;
  for (std::size_t k = 0; k < colours.size(); ++k) {
    drawing.dot(x, 18, colours[k]);
    drawing.text(x + 10, 22, "start", std::string(method_names[k]));
    x += 60 + 7 * static_cast<double>(method_names[k].size());
  }
  drawing.text(width / 2, 44, "middle",
               "Dots are measured. Lines of time are the model's predictions.");
  for (std::size_t k = 0; k < sweeps.size(); ++k) {
    const std::size_t row = k / 2;
    draw_panel(drawing, sweeps[k], static_cast<double>(k % 2) * panel_width,
               legend_height + static_cast<double>(row) * panel_height);
  }
  return drawing.finish();
}

}  // namespace semblas::mp
