// C++ has these as keywords.
