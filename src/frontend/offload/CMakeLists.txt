pdlb_part(offload
    SOURCES choice.cpp core_claim.cpp held_arrays.cpp kept_arrays.cpp launch_pacer.cpp load_log.cpp
            nest_data.cpp nest_format.cpp nest_jobs.cpp nest_sketch.cpp offloader.cpp offloader_holding.cpp
            pooled_call.cpp pools.cpp preparation.cpp profile.cpp program_state.cpp program_symbols.cpp
            program_threads.cpp replay_log.cpp settings.cpp unweighed_calls.cpp windows.cpp write_watch.cpp
    USES pdlb_jobfile pdlb_report pdlb_runtime pdlb_worker_client nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
