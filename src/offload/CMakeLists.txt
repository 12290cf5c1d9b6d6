pdlb_part(offload
    SOURCES choice.cpp ledger.cpp load_log.cpp nest_data.cpp nest_jobs.cpp offloader.cpp program_state.cpp
            settings.cpp
    USES pdlb_pool pdlb_jobfile nlohmann_json::nlohmann_json)
