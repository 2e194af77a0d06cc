# The supplement's Figure 1: the accuracy of the snippet predictions against their attention.
corner = 'attention'
kind = 'snippets'
