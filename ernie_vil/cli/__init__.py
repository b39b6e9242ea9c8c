"""Arguments in, one call, result out. Each command imports its work only when it runs."""
