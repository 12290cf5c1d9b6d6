pdlb_test(run_parts
    SOURCES command_recorder_test.cpp journal_test.cpp resume_search_test.cpp ../../device/energy/energy_test.cpp
    USES pdlb_run
    RUNS fake_nvml)
target_compile_definitions(run_parts_test PRIVATE PDLB_FAKE_NVML="$<TARGET_FILE:fake_nvml>")

pdlb_test(run
    SOURCES faults_test.cpp init_test.cpp log_test.cpp reporter_test.cpp overwrite_test.cpp resume_test.cpp run_folder.cpp run_test.cpp
            split_test.cpp stream_test.cpp
    USES pdlb_formats nlohmann_json::nlohmann_json
    RUNS pdlb-run pdlb-features)

pdlb_python_test(run_commands commands_test.py)

# Started first, the longest tests overlap the others.
set_tests_properties(run PROPERTIES COST 100)
