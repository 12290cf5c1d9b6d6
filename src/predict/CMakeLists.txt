pdlb_part(predict
    SOURCES predictor.cpp
    USES pdlb_job)
