pdlb_part(offload
    SOURCES choice.cpp launch_pacer.cpp profile.cpp load_log.cpp memory_map.cpp nest_data.cpp nest_format.cpp
            nest_jobs.cpp offloader.cpp pooled_call.cpp program_state.cpp program_symbols.cpp program_threads.cpp
            settings.cpp windows.cpp
    USES pdlb_runtime pdlb_jobfile pdlb_report nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
