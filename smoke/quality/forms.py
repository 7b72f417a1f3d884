"""Words in other forms than they were stored in.

The pairs are model-written and were at hand while the rules were made. They guard against a loss,
and are no estimate for other text.
"""

# By language. Each pair is tried both ways, and all of them are stored side by side.
FORMS = {
    "English": "auth/authentication config/configuration repo/repository env/environment "
    "impl/implementation postgres/PostgreSQL db/database init/initialization "
    "mem/memory fail/failure decide/decision",
    "Russian": "очереди/очередь ошибок/ошибка кэш/кэша сервер/серверами задачу/задач "
    "настроить/настройки баг/баги",
    "Ukrainian": "черга/черги з'єднання/з'єднанням користувач/користувачів",
    "German": "Warteschlange/Warteschlangen Tag/Tage Buch/Bücher speichern/gespeichert "
    "prüfen/Prüfung Fehlers/Fehlern Datenbank/Datenbankverbindung",
    "French": "travail/travaux déployer/déployé requête/requêtes chiffrer/chiffrons",
    "Spanish": "conexión/conexiones guardar/guardado borrar/borramos nuevo/nuevas",
    "Portuguese": "conexão/conexões salvar/salvou",
    "Italian": "errore/errori tabella/tabelle salvare/salvato",
    "Polish": "kolejka/kolejce plik/plików baza/bazy użytkownik/użytkownikami błąd/błędy",
    "Czech": "fronta/frontě soubor/souborů chyba/chyby",
    "Turkish": "kuyruk/kuyruğu dosya/dosyalarda sunucu/sunucuya kod/kodu",
    "Finnish": "jono/jonossa tietokanta/tietokannan virhe/virheitä käyttäjä/käyttäjälle",
    "Hungarian": "hiba/hibák adatbázis/adatbázisban",
    "Greek": "ουρά/ουρές αρχείο/αρχείων σφάλμα/σφάλματα χρήστης/χρήστες",
    "Korean": "대기열/대기열에서 연결을/연결이 큐를/큐가 수정했습니다/수정하다",
    "Arabic": "خادم/الخادم ملف/ملفات",
    "Hindi": "कतार/कतारों",
}
# These only look alike.
UNRELATED = (
    "cat/category time/timeout contain/contact contents/continue port/portugal log/logic "
    "car/cart not/note pass/password convert/convex сервис/серьёзно пример/принтер "
    "Speicher/Speise 결과/결제"
)


def pairs(listed: str) -> list[tuple[str, str]]:
    """Each as a query and a stored word, both ways."""
    halves = (pair.split("/") for pair in listed.split())
    return [each for one, other in halves for each in ((one, other), (other, one))]
