pdlb_part(report
    SOURCES csv_report.cpp html_report.cpp json_report.cpp json_text.cpp kernel_figures.cpp prediction_error.cpp
            progress.cpp progress_meter.cpp run_report.cpp summary.cpp terminal_text.cpp timeline.cpp trace_events.cpp
    USES pdlb_formats nlohmann_json::nlohmann_json)
pdlb_embed(pdlb_report report::page_files ${CMAKE_CURRENT_SOURCE_DIR}/page page.html data.js charts.js tables.js)
