"""Ma et al., "A Lighted Deep Convolutional Neural Network Based Fault Diagnosis of Rotating Machinery", Sensors
19(10):2381, 2019."""
