use strict;
use warnings;

sub {
    return "Hello from Perl\n";
};
