if exists('b:current_syntax')
  finish
endif

syntax match kannaCommand '^\s*/[^/[:space:]]\+\%(\s\|$\)\@='

" Only a file has several messages and comments above them.
if &buftype ==# ''
  syntax match kannaComment '\%^#.*' nextgroup=kannaSeparator,kannaNextComment skipempty
  syntax match kannaNextComment '^#.*' contained nextgroup=kannaSeparator,kannaNextComment skipempty
  syntax match kannaSeparator '^###\%(\s.*\)\=$' nextgroup=kannaSeparator,kannaNextComment skipempty
endif

highlight default link kannaCommand Keyword
highlight default link kannaComment Comment
highlight default link kannaNextComment Comment
highlight default link kannaSeparator Title

let b:current_syntax = 'kanna'
