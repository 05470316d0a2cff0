#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <array>

#include "support/text.h"

namespace tuneyard {
namespace {

constexpr const char* kPlainPattern = "%^%l%$: %v";

// Not spdlog's default logger, which belongs to the program that links us.
spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("tuneyard", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    made.set_pattern(kPlainPattern);
    made.set_level(spdlog::level::warn);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum to_spdlog(LogLevel level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  return kLevels.at(static_cast<size_t>(level));
}

}  // namespace

void configure_logging(LogLevel lowest, bool dated) {
  logger().set_level(to_spdlog(lowest));
  logger().set_pattern(dated ? "%Y-%m-%d %T.%e [%P] %^%l%$: %v" : kPlainPattern);
}

void write_log(LogLevel level, std::string_view message) {
  logger().log(to_spdlog(level), printable(message));
}

}  // namespace tuneyard
