"""Program synthesis with SignalGP (Lalejini and Ofria 2018), in its one-module form."""
