"""Pictures: formats that do not say where in a patient they lie."""
