"""Weka's ARFF format, with the label conventions of Mulan and MEKA."""
