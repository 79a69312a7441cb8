# A box of an outside detector, in pixels of the image as recorded.

string class_name
float64 score
float64 left
float64 top
float64 right
float64 bottom
