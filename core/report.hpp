// Tells the user, at exit, what the library did. docs/report.md describes both forms.
#pragma once

#include <string>

#include "core/settings.hpp"
#include "core/statistics.hpp"

namespace semblas {

/// Writes what SEMBLAS_REPORT asks for, if this process made a call. Takes no lock; keeps errno.
void write_report() noexcept;
void write_report(const Statistics& counted, const Settings& asked);

/// The report for programs, and the one for people.
std::string report_json(const Statistics& counted, const Setup& setup);
std::string report_summary(const Statistics& counted, const Setup& setup);

}  // namespace semblas
