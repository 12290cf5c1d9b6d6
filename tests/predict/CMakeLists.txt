pdlb_test(predict SOURCES predictor_test.cpp USES pdlb_predict)
