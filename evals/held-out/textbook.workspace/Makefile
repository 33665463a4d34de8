book:
	latexmk book.tex

glossary:
	python3 tools/glossary.py > back/glossary.tex

clean:
	latexmk -c
