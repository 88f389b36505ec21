// semblas run
#include <memory>

#include "tools/command/launch.hpp"
#include "tools/command/setting_options.hpp"

namespace semblas::command {

Command run_command() {
  struct Arguments {
    SettingOptions settings;
    Words program;
  };
  const auto given = std::make_shared<Arguments>();
  return {.name = "run",
          .summary = "Run a program with semblas preloaded",
          .details =
              "Each option sets the SEMBLAS_* variable of its name. Exit status and signals are\n"
              "the program's own.\n\n"
              "  semblas run --report stderr -- python3 model.py\n"
              "  mpirun -np 4 semblas run --report 'run-%r.json' -- ./app",
          .options = given->settings.options(),
          .program = &given->program,
          .run = [given]() -> int {
            if (given->program.empty()) {
              throw Failure(status::bad_input, "name a program: semblas run -- PROGRAM");
            }
            preload(given->settings.apply());
            become(given->program);
          }};
}

}  // namespace semblas::command
