# Commands and flags come from `tamp` itself. Where it offers none, fish completes file names.
function __tamp_choices
    set -l words (commandline -opc)
    set -l begun (commandline -ct)
    $words[1] __complete $words[2..] "$begun" 2>/dev/null
end
complete -c tamp -f -n '__tamp_choices | string length -q' -a '(__tamp_choices)'
