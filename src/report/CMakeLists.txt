pdlb_part(report
    SOURCES json_report.cpp run_report.cpp summary.cpp
    USES pdlb_formats nlohmann_json::nlohmann_json)
