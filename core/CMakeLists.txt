semblas_folder(core fmt::fmt-header-only nlohmann_json::nlohmann_json Threads::Threads)
